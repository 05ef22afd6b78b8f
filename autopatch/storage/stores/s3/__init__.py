"""The `Store` for servers that speak S3. Only this package knows its headers, its XML and botocore."""
