name: napari-textureflow
display_name: Texture Flow
categories: [Measurement, Image Processing]

contributions:
  commands:
    - id: napari-textureflow.select_patch
      title: Select patch
      python_name: napari_textureflow.plugin.panels.select_patch:SelectPatch
    - id: napari-textureflow.estimate
      title: Estimate flow
      python_name: napari_textureflow.plugin.panels.estimate:EstimateFlow
    - id: napari-textureflow.relax
      title: Relax flow
      python_name: napari_textureflow.plugin.panels.relax:RelaxFlow
    - id: napari-textureflow.analyze
      title: Analyze flow
      python_name: napari_textureflow.plugin.panels.analyze:Analyze
    - id: napari-textureflow.study
      title: Study
      python_name: napari_textureflow.plugin.panels.study:StudyPanel
    - id: napari-textureflow.surface
      title: Flatten and retexture
      python_name: napari_textureflow.plugin.panels.surface:SurfacePanel
    - id: napari-textureflow.read
      title: Open a flow, an image or regions
      python_name: napari_textureflow.plugin.files:get_reader
    - id: napari-textureflow.open_files
      title: Open file…
      python_name: napari_textureflow.plugin.files:open_files
    - id: napari-textureflow.open_folder
      title: Open Zarr folder…
      python_name: napari_textureflow.plugin.files:open_folder
    - id: napari-textureflow.write_zipped
      title: Save a flow
      python_name: napari_textureflow.plugin.files:write_zipped
    - id: napari-textureflow.write_table
      title: Save a flow as a table
      python_name: napari_textureflow.plugin.files:write_table
    - id: napari-textureflow.write_folder
      title: Save a flow in a folder
      python_name: napari_textureflow.plugin.files:write_folder
    - id: napari-textureflow.write_vtk
      title: Export a volume's flow for ParaView
      python_name: napari_textureflow.plugin.files:write_vtk
    - id: napari-textureflow.woven_spiral
      title: Woven spiral, with a patch
      python_name: napari_textureflow.plugin.sample_data:woven_spiral
    - id: napari-textureflow.brick
      title: Brick, with a patch
      python_name: napari_textureflow.plugin.sample_data:brick
    - id: napari-textureflow.tiled_fan
      title: Tiled fan, with a patch
      python_name: napari_textureflow.plugin.sample_data:tiled_fan
    - id: napari-textureflow.draped_cloth
      title: Draped cloth, with a patch
      python_name: napari_textureflow.plugin.sample_data:draped_cloth
    - id: napari-textureflow.fibres
      title: Fibres
      python_name: napari_textureflow.plugin.sample_data:fibres
    - id: napari-textureflow.crossing_fibres
      title: Crossing fibres
      python_name: napari_textureflow.plugin.sample_data:crossing_fibres
    - id: napari-textureflow.shaded_object
      title: Shaded object
      python_name: napari_textureflow.plugin.sample_data:shaded_object
    - id: napari-textureflow.moving_defects
      title: Film of moving defects
      python_name: napari_textureflow.plugin.sample_data:moving_defects
    - id: napari-textureflow.wound_tube
      title: Volume of a wound tube
      python_name: napari_textureflow.plugin.sample_data:wound_tube

  widgets:
    - command: napari-textureflow.select_patch
      display_name: Select patch
      tabify: true
    - command: napari-textureflow.estimate
      display_name: Estimate flow
      tabify: true
    - command: napari-textureflow.relax
      display_name: Relax flow
      tabify: true
    - command: napari-textureflow.analyze
      display_name: Analyze
      tabify: true
    - command: napari-textureflow.study
      display_name: Study
      tabify: true
    - command: napari-textureflow.surface
      display_name: Flatten and retexture
      tabify: true

  menus:
    napari/file/io_utilities:
      - command: napari-textureflow.open_files
      - command: napari-textureflow.open_folder
    napari/layers/measure:
      - command: napari-textureflow.estimate
      - command: napari-textureflow.relax
      - command: napari-textureflow.analyze
    napari/layers/annotate:
      - command: napari-textureflow.select_patch

  # napari asks which reader to use for any name that two claim. So this one claims no folder,
  # and none of the TIFFs and pictures that napari's own reader opens.
  readers:
    - command: napari-textureflow.read
      filename_patterns: [
        "*.tflow", "*.tflow.csv", "zarr.json", ".zattrs",
        "*.czi", "*.nd2", "*.lif", "*.mrc", "*.mrcs", "*.map", "*.rec", "*.nii", "*.nii.gz",
        "*.roi", "*.zip", "*.geojson",
      ]

  # Other layers are accepted so that Save All Layers offers these formats too. One more kind
  # would tie with napari's SVG writer, which the Save dialog would then preselect.
  writers:
    - command: napari-textureflow.write_zipped
      display_name: file
      filename_extensions: [".tflow"]
      layer_types: ["vectors+", "labels*", "image*", "shapes*"]
    - command: napari-textureflow.write_table
      display_name: table
      filename_extensions: [".tflow.csv"]
      layer_types: ["vectors+", "labels*", "image*", "shapes*"]
    - command: napari-textureflow.write_folder
      display_name: folder
      filename_extensions: [".tflow.zarr"]
      layer_types: ["vectors+", "labels*", "image*", "shapes*"]
    - command: napari-textureflow.write_vtk
      display_name: volume for ParaView
      filename_extensions: [".vti"]
      layer_types: ["vectors+", "labels*", "image*", "shapes*"]

  sample_data:
    - command: napari-textureflow.woven_spiral
      key: woven_spiral
      display_name: Woven spiral, with a patch
    - command: napari-textureflow.brick
      key: brick
      display_name: Brick, with a patch
    - command: napari-textureflow.tiled_fan
      key: tiled_fan
      display_name: Tiled fan, with a patch
    - command: napari-textureflow.draped_cloth
      key: draped_cloth
      display_name: Draped cloth, with a patch
    - command: napari-textureflow.fibres
      key: fibres
      display_name: Fibres
    - command: napari-textureflow.crossing_fibres
      key: crossing_fibres
      display_name: Crossing fibres
    - command: napari-textureflow.shaded_object
      key: shaded_object
      display_name: Shaded object
    - command: napari-textureflow.moving_defects
      key: moving_defects
      display_name: Film of moving defects
    - command: napari-textureflow.wound_tube
      key: wound_tube
      display_name: Volume of a wound tube
