# One policy for several tasks. In Unity, give the sensor that names the task the Observation Type "Goal Signal".
behaviors:
  MyAgent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 4096
    network_settings:
      goal_conditioning_type: hyper  # the goal generates the last layer's weights; none treats it as any observation
      hidden_units: 64               # keep it small: the generator grows with the square of this
      num_layers: 2
    max_steps: 1000000
