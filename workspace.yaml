load_from:
  - python_module:
      module_name: dagster_project
      location_name: tidemill
