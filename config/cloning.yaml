# Behavioural cloning trains the policy to repeat your recorded actions, after each PPO update.
# It gives a quick start, and combines with any reward signal.
behaviors:
  MyAgent:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 4096
    behavioral_cloning:
      demo_path: demos/Expert.demo  # a file or a folder of them, from the working directory
      strength: 0.5           # its learning rate, as a share of PPO's
      steps: 200000           # it fades out by this step, so that the agent can surpass you; 0 never fades
    max_steps: 2000000
