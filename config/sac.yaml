# SAC, for games whose steps are slow: it learns from each step many times. Try it on the built-in cart-pole:
#   fastagents-learn config/sac.yaml --demo --run-id pole --env-args --scene cart-pole
# For your own game, put its Behavior Name in place of CartPole. docs/keys.md explains each key.
behaviors:
  CartPole:
    trainer_type: sac
    hyperparameters:
      batch_size: 128
      buffer_size: 200000 # steps kept to learn from
      buffer_init_steps: 1000 # steps played before learning starts
      learning_rate: 0.001
      learning_rate_schedule: linear
      steps_per_update: 10 # steps played per gradient step: lower learns more per step, and takes longer
      tau: 0.02 # how fast the target network follows
      init_entcoef: 0.5 # how much randomness is worth at the start; it then adjusts itself
      save_replay_buffer: false # true lets --resume go on with the same steps
    network_settings:
      normalize: true
      hidden_units: 64
    max_steps: 100000
    summary_freq: 10000
