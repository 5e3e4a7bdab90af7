using System.IO;
using UnityEditor;
using UnityEngine;

namespace FastAgents.Window
{
    /// <summary>How the present or last run is doing.</summary>
    static class RunPanel
    {
        public static void Draw(TrainingRun run, string trainer)
        {
            EditorGUILayout.Space();
            GUILayout.Label(Path.GetFileName(run.RunFolder), EditorStyles.boldLabel);
            EditorGUILayout.HelpBox(run.Status, run.HasFailed ? MessageType.Error : MessageType.Info);
            if (run.Progress != null)
            {
                foreach (var (text, isFault) in run.Progress.Findings)
                    EditorGUILayout.HelpBox(text, isFault ? MessageType.Warning : MessageType.Info);
                foreach (var lesson in run.Progress.Lessons) EditorGUILayout.LabelField("Lesson", lesson);
                foreach (var behavior in run.Progress.Behaviors) DrawBehavior(run, behavior);
            }
            EvaluationPanel.Draw(run, trainer);
            EditorGUILayout.Space();
            using (new EditorGUILayout.HorizontalScope())
            {
                Controls.Button("Open the log", true, () => EditorUtility.OpenWithDefaultApp(run.LogPath));
                Controls.Button("Show the results", run.Progress != null, () => EditorUtility.RevealInFinder(run.RunFolder));
            }
            GUILayout.Label(run.LogTail, EditorStyles.wordWrappedMiniLabel);
        }

        static void DrawBehavior(TrainingRun run, BehaviorProgress behavior)
        {
            EditorGUILayout.Space();
            EditorGUILayout.LabelField(behavior.Name, behavior.Summary(run.IsRunning));
            EditorGUI.ProgressBar(EditorGUILayout.GetControlRect(false, 18), behavior.Fraction, behavior.Steps);
            RewardPlot.Draw(EditorGUILayout.GetControlRect(false, 120), behavior.History);
            // What changes in play mode is lost with it.
            var playing = EditorApplication.isPlayingOrWillChangePlaymode;
            Controls.Button(
                playing ? "Leave play mode to assign the model" : "Assign the model to the scene",
                behavior.Model != null && !playing,
                () => ModelAssigner.Assign(behavior.Model, behavior.Name, run.RunFolder));
        }
    }
}
