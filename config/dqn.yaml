# DQN, for discrete actions. Try it on the built-in cart-pole:
#   fastagents-learn config/dqn.yaml --demo --run-id pole --env-args --scene cart-pole
# For your own game, put its Behavior Name in place of CartPole. docs/keys.md explains each key.
behaviors:
  CartPole:
    trainer_type: dqn
    hyperparameters:
      batch_size: 128
      buffer_size: 200000 # steps kept to learn from
      buffer_init_steps: 1000 # steps played before learning starts
      learning_rate: 0.001
      learning_rate_schedule: linear
      steps_per_update: 8 # steps played per gradient step: lower learns more per step, and takes longer
      tau: 0.02 # how fast the target network follows
      exploration_initial_eps: 0.2 # the chance of a random action at the start...
      exploration_final_eps: 0.0 # ...and at max_steps
    network_settings:
      normalize: true
      hidden_units: 64
    max_steps: 150000
    summary_freq: 10000
