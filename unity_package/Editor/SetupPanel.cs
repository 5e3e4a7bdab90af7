using UnityEditor;
using UnityEngine;

namespace FastAgents.Window
{
    /// <summary>The fields that describe the next run.</summary>
    static class SetupPanel
    {
        static readonly string[] Modes = { "New run", "Resume", "Overwrite" }; // in the order of StartMode
        static readonly string[] Places = { "The editor", "A build" };

        static string Project => WindowSettings.Project;

        public static void DrawFiles(Installation installation, bool configIsFixed)
        {
            var settings = WindowSettings.instance;
            Controls.PathField(
                new GUIContent("Trainer", $"{TrainerLocator.FileName}, or its Python environment. Leave it empty to search."),
                settings.trainer,
                path => settings.trainer = path,
                () => EditorUtility.OpenFilePanel($"Choose {TrainerLocator.FileName}", Project, CommandLine.OnWindows ? "exe" : ""));
            if (installation.Trainer == null) EditorGUILayout.HelpBox(installation.Problem, MessageType.Error);
            else EditorGUILayout.HelpBox($"Using {installation.Trainer}", MessageType.None);

            var hint = configIsFixed ? "Save or revert your edits first." : "The YAML file that lists your behaviors.";
            using (new EditorGUI.DisabledScope(configIsFixed))
            {
                Controls.PathField(
                    new GUIContent("Config", hint),
                    settings.request.config,
                    path => settings.request.config = path,
                    () => EditorUtility.OpenFilePanelWithFilters(
                        "Choose a config", Project, new[] { "YAML", "yaml,yml", "All files", "*" }));
            }
        }

        public static void DrawRun(RunRequest request)
        {
            request.runId = EditorGUILayout.TextField(new GUIContent("Run id", "The run's folder under Results."), request.runId);
            Controls.PathField(
                new GUIContent("Results", "The folder of all runs. Keep it outside Assets, or Unity imports every checkpoint."),
                request.results,
                path => request.results = path,
                () => EditorUtility.OpenFolderPanel("Choose the results folder", Project, ""));
            request.mode = (StartMode)EditorGUILayout.Popup(
                new GUIContent("Start as", "A new run needs an unused run id. Resume goes on from its last checkpoint."),
                (int)request.mode, Modes);
            request.useAuto = EditorGUILayout.Toggle(
                new GUIContent("Train with auto", "Uses trainer_type auto for every behavior, in place of its hyperparameters."),
                request.useAuto);
            request.useBuild = EditorGUILayout.Popup(
                new GUIContent("Train in", "A build is faster, because several copies of it can play at once."),
                request.useBuild ? 1 : 0, Places) == 1;
            if (request.useBuild) DrawBuild(request);
            request.moreFlags = EditorGUILayout.TextField(
                new GUIContent("More flags", "Any flags of fastagents-learn, such as --max-time 2h. Double quotes group words."),
                request.moreFlags);
        }

        static void DrawBuild(RunRequest request)
        {
            Controls.PathField(
                new GUIContent("Build", "The game's executable."),
                request.build,
                path => request.build = path,
                () => EditorUtility.OpenFilePanel("Choose the build", Project, CommandLine.OnWindows ? "exe" : ""));
            request.autoPlayers = EditorGUILayout.Toggle(
                new GUIContent("Choose players for me", "Adds copies of the build while that speeds training up."),
                request.autoPlayers);
            using (new EditorGUI.DisabledScope(request.autoPlayers))
                request.players = EditorGUILayout.IntField(new GUIContent("Players", "Copies of the build."), request.players);
            request.noGraphics = EditorGUILayout.Toggle(
                new GUIContent("No graphics", "Faster, but camera sensors then see nothing."), request.noGraphics);
        }
    }
}
