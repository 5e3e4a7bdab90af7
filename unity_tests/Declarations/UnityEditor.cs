// The part of Unity 6000.3's editor API that this repository uses. It is compiled against, and never run.
using System;
using UnityEngine;
using UnityEngine.SceneManagement;
using Object = UnityEngine.Object;

namespace UnityEditor
{
    public sealed class MenuItem : Attribute
    {
        public extern MenuItem(string itemName);
        public extern MenuItem(string itemName, bool isValidateFunction);
    }

    public class InitializeOnLoadMethodAttribute : Attribute { }

    public class FilePathAttribute : Attribute
    {
        public enum Location { ProjectFolder }

        public extern FilePathAttribute(string relativePath, Location location);
    }

    public class ScriptableSingleton<T> : ScriptableObject where T : ScriptableObject
    {
        public static T instance { get; }
        protected virtual extern void Save(bool saveAsText);
    }

    public class EditorWindow : ScriptableObject
    {
        public Vector2 minSize { get; set; }
        public bool hasUnsavedChanges { get; protected set; }
        public string saveChangesMessage { get; protected set; }
        public static extern T GetWindow<T>(string title) where T : EditorWindow;
        public virtual extern void SaveChanges();
        public virtual extern void DiscardChanges();
        public extern void Repaint();
    }

    public sealed class EditorApplication
    {
        public delegate void CallbackFunction();

        public static CallbackFunction update;
        public static CallbackFunction delayCall;
        public static extern event Action quitting;
        public static bool isPlayingOrWillChangePlaymode { get; }
        public static double timeSinceStartup { get; }
        public static extern void Exit(int returnValue);
    }

    public class EditorUtility
    {
        public static extern bool DisplayDialog(string title, string message, string ok);
        public static extern bool DisplayDialog(string title, string message, string ok, string cancel);
        public static extern string OpenFilePanel(string title, string directory, string extension);
        public static extern string OpenFilePanelWithFilters(string title, string directory, string[] filters);
        public static extern string OpenFolderPanel(string title, string folder, string defaultName);
        public static extern void OpenWithDefaultApp(string fileName);
        public static extern void RevealInFinder(string path);
    }

    public sealed class AssetDatabase
    {
        public static extern void CreateAsset(Object asset, string path);
        public static extern bool IsAssetImportWorkerProcess();
        public static extern T LoadAssetAtPath<T>(string assetPath) where T : Object;
        public static extern Object LoadMainAssetAtPath(string assetPath);
        public static extern void Refresh();
        public static extern void SaveAssets();
    }

    public class DefaultAsset : Object { }

    public class SerializedObject : IDisposable
    {
        public extern SerializedObject(Object obj);
        public extern SerializedProperty FindProperty(string propertyPath);
        public extern bool ApplyModifiedProperties();
        public extern void Dispose();
    }

    public class SerializedProperty
    {
        public string stringValue { get; set; }
        public Object objectReferenceValue { get; set; }
    }

    public enum MessageType { None, Info, Warning, Error }

    public sealed class EditorStyles
    {
        public static GUIStyle boldLabel { get; }
        public static GUIStyle miniLabel { get; }
        public static GUIStyle centeredGreyMiniLabel { get; }
        public static GUIStyle wordWrappedMiniLabel { get; }
    }

    public sealed class EditorGUIUtility : GUIUtility
    {
        public static float labelWidth { get; set; }
        public static extern void PingObject(Object obj);
    }

    public sealed class EditorGUI
    {
        public static extern void DrawRect(Rect rect, Color color);
        public static extern void ProgressBar(Rect position, float value, string text);

        public struct DisabledScope : IDisposable
        {
            public extern DisabledScope(bool disabled);
            public extern void Dispose();
        }

        public class IndentLevelScope : GUI.Scope
        {
            public extern IndentLevelScope();
            public extern IndentLevelScope(int increment);
        }
    }

    public sealed class EditorGUILayout
    {
        public static extern bool Foldout(bool foldout, string content, bool toggleOnLabelClick);
        public static extern Rect GetControlRect(bool hasLabel, float height, params GUILayoutOption[] options);
        public static extern void HelpBox(string message, MessageType type);
        public static extern int IntField(GUIContent label, int value, params GUILayoutOption[] options);
        public static extern void LabelField(string label, string label2, params GUILayoutOption[] options);
        public static extern int Popup(GUIContent label, int selectedIndex, string[] displayedOptions, params GUILayoutOption[] options);
        public static extern void Space();
        public static extern string TextField(GUIContent label, string text, params GUILayoutOption[] options);
        public static extern bool Toggle(GUIContent label, bool value, params GUILayoutOption[] options);

        public class HorizontalScope : GUI.Scope
        {
            public extern HorizontalScope(params GUILayoutOption[] options);
        }

        public class ScrollViewScope : GUI.Scope
        {
            public extern ScrollViewScope(Vector2 scrollPosition, params GUILayoutOption[] options);
            public Vector2 scrollPosition { get; protected set; }
        }
    }

    public sealed class Handles
    {
        public static extern void DrawAAPolyLine(float width, params Vector3[] points);

        public struct DrawingScope : IDisposable
        {
            public extern DrawingScope(Color color);
            public extern void Dispose();
        }
    }

    public sealed class PlayerSettings : Object
    {
        public static bool runInBackground { get; set; }
        public static bool resizableWindow { get; set; }
        public static FullScreenMode fullScreenMode { get; set; }
    }

    public class EditorBuildSettingsScene
    {
        public extern EditorBuildSettingsScene(string path, bool enabled);
    }

    public class EditorBuildSettings : Object
    {
        public static EditorBuildSettingsScene[] scenes { get; set; }
    }

    public enum BuildTarget { StandaloneOSX, StandaloneWindows64, StandaloneLinux64 }
    public enum BuildTargetGroup { Standalone }

    public struct BuildPlayerOptions
    {
        public string[] scenes { get; set; }
        public string locationPathName { get; set; }
        public BuildTargetGroup targetGroup { get; set; }
        public BuildTarget target { get; set; }
    }

    public class BuildPipeline
    {
        public static extern Build.Reporting.BuildReport BuildPlayer(BuildPlayerOptions buildPlayerOptions);
    }
}

namespace UnityEditor.Build
{
    public class BuildFailedException : Exception
    {
        public extern BuildFailedException(string message);
    }
}

namespace UnityEditor.Build.Reporting
{
    public enum BuildResult { Succeeded }

    public struct BuildSummary
    {
        public BuildResult result { get; }
    }

    public sealed class BuildReport : Object
    {
        public BuildSummary summary { get; }
    }
}

namespace UnityEditor.SceneManagement
{
    public enum NewSceneSetup { DefaultGameObjects }
    public enum NewSceneMode { Single }

    public sealed class EditorSceneManager : SceneManager
    {
        public static extern Scene NewScene(NewSceneSetup setup, NewSceneMode mode);
        public static extern Scene OpenScene(string scenePath);
        public static extern bool SaveCurrentModifiedScenesIfUserWantsTo();
        public static extern bool SaveScene(Scene scene, string dstScenePath);
    }
}
