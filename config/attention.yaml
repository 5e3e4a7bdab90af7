# An agent that observes a varying number of things through a Buffer Sensor.
# No key switches attention on: every such sensor gets it, beside whatever else the agent observes.
behaviors:
  MyAgent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 512
      buffer_size: 10240
    network_settings:
      normalize: false        # keep the entities' values about -1 to 1 in the game; all zeros means "no entity"
      hidden_units: 128
    max_steps: 3000000
