"""The forest engine: arrays in, importances out. It knows nothing of scikit-learn."""
