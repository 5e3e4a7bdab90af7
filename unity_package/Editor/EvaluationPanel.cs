using UnityEditor;
using UnityEngine;

namespace FastAgents.Window
{
    /// <summary>Scores the models of a run that has ended, so that the better one can be assigned.</summary>
    static class EvaluationPanel
    {
        public static void Draw(TrainingRun run, string trainer)
        {
            if (run.IsRunning || run.Progress?.IsSaved != true) return;
            var evaluation = RunKeeper.Evaluation;
            EditorGUILayout.Space();
            if (RunKeeper.IsEvaluating) Controls.Button("Cancel the evaluation", true, evaluation.Cancel);
            else Controls.Button("Evaluate the latest and best models", trainer != null, () => RunKeeper.Evaluate(trainer));
            if (evaluation == null) return;

            EditorGUILayout.HelpBox(evaluation.Status, evaluation.HasFailed ? MessageType.Error : MessageType.Info);
            var playing = EditorApplication.isPlayingOrWillChangePlaymode;
            foreach (var score in evaluation.Scores)
            {
                EditorGUILayout.HelpBox(score.Summary, MessageType.None);
                Controls.Button(
                    playing ? "Leave play mode to assign this model" : "Assign this model",
                    !playing,
                    () => ModelAssigner.Assign(score.Model, score.Behavior, evaluation.RunFolder));
            }
            GUILayout.Label(evaluation.Log, EditorStyles.wordWrappedMiniLabel);
        }
    }
}
