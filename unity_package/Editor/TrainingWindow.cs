using System.IO;
using UnityEditor;
using UnityEngine;

namespace FastAgents.Window
{
    /// <summary>Window > fastagents.</summary>
    sealed class TrainingWindow : EditorWindow
    {
        const int TrainTab = 0;
        static readonly string[] Tabs = { "Train", "Hyperparameters" };

        [SerializeField] ConfigInspector inspector = new ConfigInspector();
        [SerializeField] int tab;
        [SerializeField] Vector2 scroll;

        readonly Installation installation = new Installation();

        static RunRequest Request => WindowSettings.instance.request;

        [MenuItem("Window/fastagents")]
        static void Open() => GetWindow<TrainingWindow>("fastagents").minSize = new Vector2(380, 320);

        public override void SaveChanges()
        {
            if (Controls.Attempt(() => inspector.Save(installation))) base.SaveChanges();
        }

        public override void DiscardChanges()
        {
            inspector.Revert();
            base.DiscardChanges();
        }

        void OnEnable()
        {
            saveChangesMessage = "The config has edits that are not saved.";
            installation.Find();
        }

        void OnDisable() => WindowSettings.instance.Store();

        void OnFocus() => installation.Find(again: true); // the user may have been away to install it

        void OnLostFocus() => WindowSettings.instance.Store();

        // Ten times a second, and never between the layout pass and the repaint.
        void OnInspectorUpdate()
        {
            installation.Find();
            if (tab != TrainTab) inspector.Refresh(installation);
            hasUnsavedChanges = inspector.HasEdits;
            Repaint();
        }

        void OnGUI()
        {
            EditorGUIUtility.labelWidth = tab == TrainTab ? 150 : 230;
            SetupPanel.DrawFiles(installation, inspector.HasEdits);
            var picked = GUILayout.Toolbar(tab, Tabs);
            using (var view = new EditorGUILayout.ScrollViewScope(scroll))
            {
                scroll = view.scrollPosition;
                if (tab == TrainTab) DrawTraining();
                else inspector.Draw(installation);
            }
            if (picked != tab) GUIUtility.keyboardControl = 0;
            tab = picked;
        }

        void DrawTraining()
        {
            var run = RunKeeper.Run;
            using (new EditorGUI.DisabledScope(RunKeeper.IsRunning)) SetupPanel.DrawRun(Request);
            EditorGUILayout.Space();
            var canStart = installation.Trainer != null && !RunKeeper.IsEvaluating;
            if (!RunKeeper.IsRunning) Controls.Button(inspector.HasEdits ? "Save the config and start" : "Start", canStart, StartRun);
            else if (!run.StopWanted) Controls.Button("Stop and save", true, run.RequestStop);
            else Controls.Button("End without saving...", true, () => KillRun(run));
            if (run != null) RunPanel.Draw(run, installation.Trainer);
        }

        void StartRun()
        {
            var folder = Request.RunFolder(WindowSettings.Project);
            if (Request.mode == StartMode.Overwrite && Directory.Exists(folder) &&
                !EditorUtility.DisplayDialog("fastagents", $"Replace the model and progress in {folder}?", "Overwrite", "Cancel"))
                return;
            inspector.Save(installation);
            WindowSettings.instance.Store();
            RunKeeper.Start(installation.Trainer, Request);
        }

        static void KillRun(TrainingRun run)
        {
            const string Warning = "What was learned since the last checkpoint will be lost.";
            if (EditorUtility.DisplayDialog("fastagents", Warning, "End now", "Wait")) run.Kill();
        }
    }
}
