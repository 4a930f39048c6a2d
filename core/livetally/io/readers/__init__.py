"""From what people have to records: files through `source`, and data frames through `frames`."""
