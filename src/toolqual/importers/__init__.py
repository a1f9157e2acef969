"""Convert external data to manifests. Each importer is a package that returns a `manifest_writer.ImportResult`."""
