using System;
using System.IO;
using UnityEditor;
using UnityEngine;

namespace FastAgents.Window
{
    /// <summary>Follows the run and its evaluation, with or without the window, and finds them again after a domain reload.</summary>
    static class RunKeeper
    {
        const double PollSeconds = 0.5;
        static readonly TimeSpan QuitPatience = TimeSpan.FromSeconds(20);

        static double nextPoll;

        public static TrainingRun Run { get; private set; }
        public static bool IsRunning => Run?.IsRunning == true;
        public static Evaluation Evaluation { get; private set; }
        public static bool IsEvaluating => Evaluation?.IsRunning == true;

        static string StateFolder => Path.Combine(WindowSettings.Project, "Library", "FastAgents");

        public static void Start(string trainer, RunRequest request)
        {
            Run = TrainingRun.Start(trainer, request, WindowSettings.Project, StateFolder);
            Evaluation?.Forget();
            Evaluation = null;
        }

        public static void Evaluate(string trainer) => Evaluation =
            Evaluation.Start(trainer, WindowSettings.instance.request, Run.RunFolder, WindowSettings.Project, StateFolder);

        [InitializeOnLoadMethod]
        static void Attach()
        {
            // An import worker or a command-line build loads this class too, and its exit must not stop the run.
            if (Application.isBatchMode || AssetDatabase.IsAssetImportWorkerProcess()) return;
            Run = TrainingRun.Attach(StateFolder);
            Evaluation = Evaluation.Attach(StateFolder);
            EditorApplication.update += Poll;
            EditorApplication.quitting += () => Run?.RequestStopAndConfirm(QuitPatience);
            EditorApplication.quitting += () => Evaluation?.Cancel();
        }

        static void Poll()
        {
            if (EditorApplication.timeSinceStartup < nextPoll) return;
            nextPoll = EditorApplication.timeSinceStartup + PollSeconds;
            Run?.Poll();
            Evaluation?.Poll();
        }
    }
}
