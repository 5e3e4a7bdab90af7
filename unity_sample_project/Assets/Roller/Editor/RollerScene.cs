using System.IO;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Areas;
using Unity.MLAgents.Policies;
using UnityEditor;
using UnityEditor.SceneManagement;
using UnityEngine;

namespace Roller
{
    /// <summary>Makes the scene, so that its sizes come from <see cref="RollerRules"/> and cannot drift from them.</summary>
    public static class RollerScene
    {
        public const string Path = Folder + "/Roller.unity";

        const string Folder = "Assets/Roller";

        /// <summary>Opens the scene, and makes it first if there is none.</summary>
        [MenuItem("Roller/Open Scene")]
        public static void Open()
        {
            if (!MayLeaveOpenScenes()) return;
            if (File.Exists(Path)) EditorSceneManager.OpenScene(Path);
            else Create();
        }

        [MenuItem("Roller/Open Scene", true)]
        public static bool IsEditing() => !EditorApplication.isPlayingOrWillChangePlaymode;

        public static bool MayLeaveOpenScenes() =>
            Application.isBatchMode || EditorSceneManager.SaveCurrentModifiedScenesIfUserWantsTo();

        public static void Create()
        {
            var scene = EditorSceneManager.NewScene(NewSceneSetup.DefaultGameObjects, NewSceneMode.Single);
            Camera.main.transform.position = new Vector3(0, 9, -9);
            Camera.main.transform.LookAt(new Vector3(0, 0, -1));

            var replicator = new GameObject("Area Replicator").AddComponent<TrainingAreaReplicator>();
            replicator.baseArea = CreateArea();
            replicator.separation = 3 * (float)RollerRules.HalfFloor;
            replicator.buildOnly = false; // a trainer's num_areas then counts in the editor too

            if (!EditorSceneManager.SaveScene(scene, Path))
                throw new IOException($"Cannot save {Path}. Check that the project's folder can be written to.");
            EditorBuildSettings.scenes = new[] { new EditorBuildSettingsScene(Path, true) };

            // A player must keep stepping without the focus, and many must fit on one screen.
            PlayerSettings.runInBackground = true;
            PlayerSettings.fullScreenMode = FullScreenMode.Windowed;
            PlayerSettings.resizableWindow = true;
            AssetDatabase.SaveAssets();
        }

        static GameObject CreateArea()
        {
            var area = new GameObject("Area");
            var floor = Shape(area, "Floor", PrimitiveType.Cube, new Color(0.35f, 0.38f, 0.42f, 1));
            floor.transform.localScale = new Vector3(2 * (float)RollerRules.HalfFloor, 0.2f, 2 * (float)RollerRules.HalfFloor);
            floor.transform.localPosition = new Vector3(0, -0.1f, 0);
            var target = Shape(area, "Target", PrimitiveType.Cube, new Color(0.3f, 0.8f, 0.35f, 1));
            target.transform.localPosition = new Vector3(3, 0.5f, 0);
            var ball = Shape(area, "Ball", PrimitiveType.Sphere, new Color(0.2f, 0.55f, 0.95f, 1));
            ball.transform.localPosition = new Vector3(0, 0.5f, 0);

            // In this order: each of the three requires the one before, and would otherwise add a plain one itself.
            var behavior = ball.AddComponent<BehaviorParameters>();
            behavior.BehaviorName = RollerRules.BehaviorName;
            behavior.BrainParameters.VectorObservationSize = RollerRules.ObservationSize;
            behavior.BrainParameters.ActionSpec = ActionSpec.MakeContinuous(RollerRules.ActionSize);
            var agent = ball.AddComponent<RollerAgent>();
            agent.MaxStep = RollerRules.MaxSteps;
            agent.target = target.transform;
            ball.AddComponent<DecisionRequester>().DecisionPeriod = 1;
            return area;
        }

        static GameObject Shape(GameObject area, string name, PrimitiveType type, Color color)
        {
            var shape = GameObject.CreatePrimitive(type);
            shape.name = name;
            shape.transform.SetParent(area.transform, false);
            Object.DestroyImmediate(shape.GetComponent<Collider>());

            var renderer = shape.GetComponent<Renderer>();
            var path = $"{Folder}/{name}.mat";
            if (!File.Exists(path)) AssetDatabase.CreateAsset(new Material(renderer.sharedMaterial) { color = color }, path);
            renderer.sharedMaterial = AssetDatabase.LoadAssetAtPath<Material>(path);
            return shape;
        }
    }
}
