"""From X and y as users have them to checked arrays and bins."""
