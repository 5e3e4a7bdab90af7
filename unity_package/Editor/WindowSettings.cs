using System.IO;
using UnityEditor;
using UnityEngine;

namespace FastAgents.Window
{
    /// <summary>The window's fields. They belong to this user and project, and stay out of version control.</summary>
    [FilePath("UserSettings/FastAgents.asset", FilePathAttribute.Location.ProjectFolder)]
    sealed class WindowSettings : ScriptableSingleton<WindowSettings>
    {
        public string trainer = "";
        public RunRequest request = new RunRequest();

        public static string Project => Path.GetDirectoryName(Path.GetFullPath(Application.dataPath));

        public void Store() => Save(true);
    }
}
