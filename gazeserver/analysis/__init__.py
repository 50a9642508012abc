"""The analyses of Kaanders et al. (2022), eLife 11:e71768. Most need the `analysis` extra."""
