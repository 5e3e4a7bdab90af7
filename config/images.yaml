# An agent with a camera, render texture or grid sensor. The image's size comes from Unity.
# Leave out --no-graphics: a camera cannot render under it.
behaviors:
  MyAgent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 4096
    network_settings:
      # simple needs at least 20 x 20 pixels, nature_cnn 36 x 36, resnet 15 x 15 and match3 5 x 5.
      # fully_connected takes any size, and suits very small grids.
      vis_encode_type: simple
      hidden_units: 256
      num_layers: 1
    max_steps: 2000000
