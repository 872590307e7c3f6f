"""From files and tables to typed columns. `source` is the interface, and only `csv` and `text` sniff and parse."""
