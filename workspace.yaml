load_from:
  - python_module: sediment_assets.definitions
