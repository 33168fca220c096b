load_from:
  - python_module:
      module_name: eco_eval.definitions
      location_name: eco_eval
