# Uses every kind of section.
default_settings:
  trainer_type: ppo
  hyperparameters: {batch_size: 64, learning_rate: 1e-5}
behaviors:
  Kart:
    network_settings: {memory: {sequence_length: 8}, vis_encode_type: resnet}
    reward_signals:
      curiosity: {strength: 0.1}
      rnd: {encoding_size: 16}
      gail: {demo_path: laps.demo}
    behavioral_cloning: {demo_path: laps.demo, num_epoch: 2}
    self_play: {save_steps: 100}
    even_checkpoints: true
    max_steps: 5e20
env_settings: {env_path: 'C:\Builds\Kart', env_args: [-level, "3"], num_envs: 2}
engine_settings: {time_scale: 4}
checkpoint_settings: {run_id: "007"}
torch_settings: {device: cpu}
environment_parameters:
  mass: 2
  grip: {sampler_type: multirangeuniform, sampler_parameters: {intervals: [[1, 2], [4, 5]]}}
  wind:
    curriculum:
      - name: calm
        completion_criteria: {behavior: Kart, measure: progress, threshold: 0.5}
        value: {sampler_type: uniform, sampler_parameters: {max_value: 3}}
      - name: storm
        value: {sampler_type: gaussian, sampler_parameters: {seed: 4}}
debug: false
