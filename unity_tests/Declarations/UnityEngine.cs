// The part of Unity 6000.3's runtime API that this repository uses. It is compiled against, and never run.
using System;

namespace UnityEngine
{
    public class Object
    {
        public string name { get; set; }
        public static extern void DestroyImmediate(Object obj);
    }

    public class ScriptableObject : Object { }

    public class Component : Object
    {
        public Transform transform { get; }
    }

    public class Behaviour : Component { }
    public class MonoBehaviour : Behaviour { }
    public class Collider : Component { }

    public sealed class GameObject : Object
    {
        public extern GameObject(string name);
        public Transform transform { get; }
        public static extern GameObject CreatePrimitive(PrimitiveType type);
        public extern T AddComponent<T>() where T : Component;
        public extern T GetComponent<T>();
        public extern T[] GetComponentsInChildren<T>(bool includeInactive);
    }

    public class Transform : Component
    {
        public Vector3 position { get; set; }
        public Vector3 localPosition { get; set; }
        public Vector3 localScale { get; set; }
        public extern void SetParent(Transform parent, bool worldPositionStays);
        public extern void LookAt(Vector3 worldPosition);
    }

    public sealed class Camera : Behaviour
    {
        public static Camera main { get; }
    }

    public class Renderer : Component
    {
        public Material sharedMaterial { get; set; }
    }

    public class Material : Object
    {
        public extern Material(Material source);
        public Color color { get; set; }
    }

    public struct Vector2
    {
        public extern Vector2(float x, float y);
    }

    public struct Vector3
    {
        public extern Vector3(float x, float y, float z);
        public static extern Vector3 Lerp(Vector3 a, Vector3 b, float t);
    }

    public struct Color
    {
        public extern Color(float r, float g, float b, float a);
    }

    public struct Rect
    {
        public extern Rect(float x, float y, float width, float height);
        public float x { get; set; }
        public float y { get; set; }
        public float width { get; set; }
        public float height { get; set; }
        public float yMax { get; set; }
    }

    public struct Mathf
    {
        public const float PI = (float)Math.PI;
    }

    public static class Random
    {
        public static extern float Range(float minInclusive, float maxInclusive);
        public static extern int Range(int minInclusive, int maxExclusive);
    }

    public class Time
    {
        public static float time { get; }
        public static float fixedTime { get; }
        public static float fixedDeltaTime { get; set; }
    }

    public class Input
    {
        public static extern float GetAxis(string axisName);
    }

    public class Application
    {
        public static string dataPath { get; }
        public static bool isBatchMode { get; }
        public static RuntimePlatform platform { get; }
    }

    public class Debug
    {
        public static extern void Log(object message);
        public static extern void LogException(Exception exception);
    }

    public sealed class SerializeField : Attribute { }

    [AttributeUsage(AttributeTargets.Class)]
    public class DefaultExecutionOrder : Attribute
    {
        public DefaultExecutionOrder(int order) { }
    }

    public enum PrimitiveType { Sphere, Cube }
    public enum FullScreenMode { Windowed }
    public enum RuntimePlatform { OSXEditor, WindowsEditor }
    public enum EventType { Repaint }

    public sealed class Event
    {
        public static Event current { get; set; }
        public EventType type { get; set; }
    }

    public class GUIContent
    {
        public extern GUIContent(string text, string tooltip);
    }

    public sealed class GUIStyle { }
    public sealed class GUILayoutOption { }

    public class GUI
    {
        public static extern void Label(Rect position, string text, GUIStyle style);

        public abstract class Scope : IDisposable
        {
            public extern void Dispose();
        }
    }

    public class GUILayout
    {
        public static extern void Label(string text, GUIStyle style, params GUILayoutOption[] options);
        public static extern bool Button(string text, params GUILayoutOption[] options);
        public static extern int Toolbar(int selected, string[] texts, params GUILayoutOption[] options);
        public static extern GUILayoutOption Width(float width);
    }

    public class GUIUtility
    {
        public static int keyboardControl { get; set; }
    }
}

namespace UnityEngine.SceneManagement
{
    public struct Scene
    {
        public bool isLoaded { get; }
        public extern GameObject[] GetRootGameObjects();
    }

    public class SceneManager
    {
        public static int sceneCount { get; }
        public static extern Scene GetSceneAt(int index);
    }
}
