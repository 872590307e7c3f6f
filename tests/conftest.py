import os

# No storage client of a test may look for credentials at a cloud's metadata address.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
