"""From a reference to an Inventory, through the cache."""
