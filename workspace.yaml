load_from:
  - python_module:
      module_name: ab_pipeline.definitions
      location_name: ab_pipeline
