"""Files and folders, wherever they are. Everything goes through obstore."""
