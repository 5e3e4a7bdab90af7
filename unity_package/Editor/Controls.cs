using System;
using UnityEditor;
using UnityEngine;

namespace FastAgents.Window
{
    /// <summary>Controls that several panels use.</summary>
    static class Controls
    {
        /// <summary>The action runs after the layout pass, which a dialog or a change of state would break.</summary>
        public static void Button(string text, bool enabled, Action action, params GUILayoutOption[] options)
        {
            using (new EditorGUI.DisabledScope(!enabled))
            {
                if (!GUILayout.Button(text, options)) return;
            }
            GUIUtility.keyboardControl = 0; // a focused text field would keep showing its old text
            EditorApplication.delayCall += () => Attempt(action);
        }

        /// <summary>Shows what went wrong in a dialog. Returns whether the action succeeded.</summary>
        public static bool Attempt(Action action)
        {
            try
            {
                action();
                return true;
            }
            catch (Exception error) when (error is UserException || Files.IsFileError(error))
            {
                EditorUtility.DisplayDialog("fastagents", error.Message, "OK");
                return false;
            }
        }

        public static void PathField(GUIContent label, string path, Action<string> set, Func<string> browse)
        {
            using (new EditorGUILayout.HorizontalScope())
            {
                var typed = EditorGUILayout.TextField(label, path);
                if (typed != path) set(typed);
                Button("...", true, () =>
                {
                    var picked = browse();
                    if (string.IsNullOrEmpty(picked)) return;
                    set(Files.Shorten(WindowSettings.Project, picked));
                    WindowSettings.instance.Store();
                }, GUILayout.Width(28));
            }
        }
    }
}
