"""One reader for each family of formats. Each takes a file and yields its documents."""
