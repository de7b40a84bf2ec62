"""What the importers of all formats share: values, operations, and the making of a Model from them."""
