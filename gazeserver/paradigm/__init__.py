"""What paradigms are written with. Users import these names from `gazeserver`."""
