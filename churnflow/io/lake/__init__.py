"""Tables of many Parquet files, on a disk or on S3: folders, globs and Delta tables."""
