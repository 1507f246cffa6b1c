"""What the copy needs of AWS, on loopback: a real Trino, and stand-ins for S3, Athena and DynamoDB's exports."""
