using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using UnityEditor;
using UnityEngine;

namespace FastAgents.Window
{
    /// <summary>Draws the config's behaviors, and holds what was typed until it is saved, across domain reloads too.</summary>
    [Serializable]
    sealed class ConfigInspector
    {
        [SerializeField] List<string> editedIds = new List<string>();
        [SerializeField] List<string> editedValues = new List<string>();
        [SerializeField] List<string> toggledFoldouts = new List<string>();

        [NonSerialized] ConfigForm form;
        [NonSerialized] string notice;
        [NonSerialized] object shown; // what `form` was made from

        public bool HasEdits => editedIds.Count > 0;

        static string ConfigPath => WindowSettings.instance.request.config.Trim() == ""
            ? throw new UserException("Choose a config to edit.")
            : Files.Resolve(WindowSettings.Project, WindowSettings.instance.request.config);

        /// <summary>Reads the file again if it has changed. Not for use while drawing.</summary>
        public void Refresh(Installation installation)
        {
            try
            {
                var path = ConfigPath;
                var schema = installation.Schema;
                var source = (path, File.Exists(path) ? File.GetLastWriteTimeUtc(path) : default, schema, schema.IsCompleted);
                if (source.Equals(shown)) return;
                (form, notice, shown) = (null, "Asking the trainer for its settings...", source);
                if (source.IsCompleted) form = new ConfigForm(ConfigText.Read(path).Text, schema.GetAwaiter().GetResult());
            }
            catch (UserException error)
            {
                (form, notice, shown) = (null, error.Message, null);
            }
        }

        public void Save(Installation installation)
        {
            if (!HasEdits) return;
            var edits = editedIds.Zip(editedValues, (id, value) => new KeyValuePair<string, string>(id, value));
            ConfigForm.Save(ConfigPath, installation.Schema.GetAwaiter().GetResult(), edits);
            Revert();
            Refresh(installation);
        }

        public void Revert()
        {
            editedIds.Clear();
            editedValues.Clear();
            shown = null;
        }

        public void Draw(Installation installation)
        {
            using (new EditorGUILayout.HorizontalScope())
            {
                Controls.Button("Save", HasEdits, () => Save(installation));
                Controls.Button("Revert", HasEdits, Revert);
                Controls.Button("Open as text", true, () => EditorUtility.OpenWithDefaultApp(ConfigPath));
            }
            if (form == null)
            {
                EditorGUILayout.HelpBox(notice ?? "", MessageType.Info);
                return;
            }
            EditorGUILayout.HelpBox("Keys in brackets are left to their defaults. Edits apply from the next start.", MessageType.None);
            foreach (var behavior in form.Fields.GroupBy(field => field.Owner))
            {
                if (!Foldout(behavior.Key, behavior.Key, true)) continue;
                using (new EditorGUI.IndentLevelScope())
                    foreach (var section in behavior.GroupBy(field => field.Section))
                        DrawSection(behavior.Key, section);
            }
        }

        void DrawSection(string owner, IGrouping<string, ConfigField> section)
        {
            var isNamed = section.Key != "";
            if (isNamed && !Foldout($"{owner}\n{section.Key}", section.Key, section.Key == "hyperparameters")) return;
            using (new EditorGUI.IndentLevelScope(isNamed ? 1 : 0))
                foreach (var field in section) DrawField(field);
        }

        bool Foldout(string id, string title, bool openAtFirst)
        {
            var wasOpen = openAtFirst != toggledFoldouts.Contains(id);
            if (EditorGUILayout.Foldout(wasOpen, title, true) != wasOpen && !toggledFoldouts.Remove(id)) toggledFoldouts.Add(id);
            return wasOpen;
        }

        void DrawField(ConfigField field)
        {
            var index = editedIds.IndexOf(field.Id);
            var before = index < 0 ? field.Value : editedValues[index];
            var label = new GUIContent(index >= 0 ? $"{field.Key} *" : field.IsWritten ? field.Key : $"({field.Key})", field.Tooltip);
            string after;
            using (new EditorGUI.DisabledScope(field.Obstacle != null)) after = Control(field, label, before);
            if (index >= 0 && Complaint(field, before) is string complaint) EditorGUILayout.HelpBox(complaint, MessageType.Error);
            if (after == before) return;
            if (index >= 0)
            {
                editedIds.RemoveAt(index);
                editedValues.RemoveAt(index);
            }
            if (after == field.Value) return;
            editedIds.Add(field.Id);
            editedValues.Add(after);
        }

        static string Control(ConfigField field, GUIContent label, string value)
        {
            if (field.Obstacle == null && field.Schema.Type == "boolean")
            {
                var was = ConfigField.IsTrue(value);
                return EditorGUILayout.Toggle(label, was) == was ? value : was ? "false" : "true";
            }
            var choices = field.Schema.Choices;
            if (field.Obstacle != null || choices.Length == 0) return EditorGUILayout.TextField(label, value);
            var current = Array.IndexOf(choices, value.ToLowerInvariant());
            var picked = EditorGUILayout.Popup(label, current, choices);
            return picked == current ? value : choices[picked];
        }

        static string Complaint(ConfigField field, string typed)
        {
            try
            {
                field.ToYaml(typed);
                return null;
            }
            catch (UserException error)
            {
                return error.Message;
            }
        }
    }
}
