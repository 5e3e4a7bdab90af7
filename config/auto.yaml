# auto needs no hyperparameters, and the fewest steps of the game. Try it on the built-in cart-pole:
#   fastagents-learn config/auto.yaml --demo --run-id pole --env-args --scene cart-pole
# It suits any behavior, so it can stand under default_settings. docs/auto.md says what else can be set.
default_settings:
  trainer_type: auto
  max_steps: 30000
  summary_freq: 5000
