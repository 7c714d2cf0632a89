"""The default decomposer: poles proposed band by band, and a Set Transformer that says which are modes."""
