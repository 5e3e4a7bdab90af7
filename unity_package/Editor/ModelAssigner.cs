using System.Collections.Generic;
using System.Linq;
using UnityEditor;
using UnityEngine;
using UnityEngine.SceneManagement;

namespace FastAgents.Window
{
    /// <summary>
    /// Gives a trained model to the agents of the open scenes. It goes by names, because the model's type differs
    /// between versions of ML-Agents, and so this package depends on none of them.
    /// </summary>
    static class ModelAssigner
    {
        const string ComponentType = "Unity.MLAgents.Policies.BehaviorParameters";

        public static void Assign(string file, string behavior, string runFolder)
        {
            var asset = ModelStore.Copy(file, runFolder, WindowSettings.Project);
            AssetDatabase.Refresh();
            var model = AssetDatabase.LoadMainAssetAtPath(asset);
            if (model == null || model is DefaultAsset)
                throw new UserException(
                    $"Unity did not import {asset} as a model. Check that the ML-Agents package is installed, and read the Console.");
            EditorGUIUtility.PingObject(model);

            var assigned = 0;
            foreach (var component in OpenComponents().Where(IsBehaviorParameters))
            {
                using var parameters = new SerializedObject(component); // records the undo step and the prefab override
                if (parameters.FindProperty("m_BehaviorName").stringValue != behavior) continue;
                parameters.FindProperty("m_Model").objectReferenceValue = model;
                parameters.ApplyModifiedProperties();
                assigned++;
            }
            if (assigned == 0)
                throw new UserException(
                    $"No open scene has an agent with the Behavior Name {behavior}. Open that scene and assign again, " +
                    $"or drag {asset} into the Model field of your agent's prefab.");
            var agents = assigned == 1 ? "1 agent" : $"{assigned} agents";
            EditorUtility.DisplayDialog("fastagents", $"{asset} now drives {agents}. Save the scene and press Play.", "OK");
        }

        static IEnumerable<MonoBehaviour> OpenComponents() => Enumerable.Range(0, SceneManager.sceneCount)
            .Select(SceneManager.GetSceneAt)
            .Where(scene => scene.isLoaded)
            .SelectMany(scene => scene.GetRootGameObjects())
            .SelectMany(root => root.GetComponentsInChildren<MonoBehaviour>(true));

        /// <summary>A component whose script is missing is null.</summary>
        static bool IsBehaviorParameters(MonoBehaviour component)
        {
            for (var type = component == null ? null : component.GetType(); type != null; type = type.BaseType)
                if (type.FullName == ComponentType) return true;
            return false;
        }
    }
}
