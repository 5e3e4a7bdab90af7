using System.Collections.Generic;
using System.Linq;

namespace FastAgents
{
    /// <summary>The settings of each behavior in a config, as the rows of an inspector.</summary>
    public sealed class ConfigForm
    {
        const string Defaults = "default_settings", TrainerType = "trainer_type";
        const string Hyperparameters = "hyperparameters", Signals = "reward_signals", Extrinsic = "extrinsic";

        readonly Json schema;
        readonly YamlNode root;

        public List<ConfigField> Fields { get; } = new List<ConfigField>();

        public ConfigForm(string text, Json schema)
        {
            this.schema = schema;
            root = YamlOutline.Parse(text);
            if (root[Defaults]?.IsEmpty == false) AddBehavior(new[] { Defaults });
            foreach (var name in root["behaviors"]?.Children.Select(child => child.Key).Distinct() ?? new string[0])
                if (name != "<<") AddBehavior(new[] { "behaviors", name });
            if (Fields.Count == 0)
                throw new UserException(
                    "This window finds no behavior to edit. List each one under `behaviors:`, with one key to a line.");
        }

        /// <summary>
        /// Writes all the edits or none. The file is read afresh, so changes made in a text editor meanwhile are kept.
        /// </summary>
        /// <param name="edits">What was typed, by <see cref="ConfigField.Id"/>.</param>
        public static void Save(string path, Json schema, IEnumerable<KeyValuePair<string, string>> edits)
        {
            var file = ConfigText.Read(path);
            var text = file.Text;
            var fields = new ConfigForm(text, schema).Fields;
            foreach (var edit in edits)
            {
                var field = fields.Find(candidate => candidate.Id == edit.Key) ?? throw new UserException(
                    $"The config no longer has a place for {edit.Key.Replace('\n', '.')}. Press Revert, and edit again.");
                if (field.Obstacle != null)
                    throw new UserException($"Cannot set {field.Key} here, because {field.Obstacle}. Use a text editor.");
                // The trainer refuses hyperparameters that have no trainer_type beside them.
                var type = fields.Find(other => other.Key == TrainerType && other.Owner == field.Owner);
                var needsType = field.Section == Hyperparameters && !type.IsWritten;
                if (needsType && YamlEdit.Obstacle(YamlOutline.Parse(text), type.Path) == null)
                    text = YamlEdit.Set(text, type.Path, type.Value);
                text = YamlEdit.Set(text, field.Path, field.ToYaml(edit.Value));
            }
            if (text != file.Text) file.Write(text);
        }

        void AddBehavior(string[] owner)
        {
            var keys = new[] { TrainerType };
            var type = Find(owner, keys, out var hidden)?.Value.ToLowerInvariant();
            if (type == null && !hidden) type = SchemaNode.Behavior(schema, null)[TrainerType].Default;
            AddSection(owner, new string[0], SchemaNode.Behavior(schema, type));
        }

        void AddSection(string[] owner, string[] keys, SchemaNode section)
        {
            foreach (var key in section.Keys.OrderBy(key => section[key].Type == "object"))
            {
                var (entry, below) = (section[key], keys.Append(key).ToArray());
                if (entry.Type == "object")
                {
                    if (IsOn(owner, below, entry)) AddSection(owner, below, entry);
                }
                else if (entry.Type != "array" && (!entry.IsDeprecated || Find(owner, below, out _) != null))
                    AddField(owner, below, entry);
            }
        }

        /// <summary>An edit must never switch a feature on, or replace the list of reward signals, as a side effect.</summary>
        bool IsOn(string[] owner, string[] keys, SchemaNode section)
        {
            var node = Find(owner, keys, out _);
            if (section.IsOffByDefault) return node?.IsEmpty == false;
            if (node != null || keys[0] != Signals || keys.Length == 1) return true;
            if (keys.Length == 2) return keys[1] == Extrinsic && HasDefaultSignals(owner);
            // A signal's network_settings: the game's reward has no network, and they would overrule an old encoding_size.
            return keys[1] != Extrinsic && Find(owner, new[] { Signals, keys[1], "encoding_size" }, out _) == null;
        }

        /// <summary>A behavior adds to the signals of default_settings, and cannot drop one.</summary>
        bool HasDefaultSignals(string[] owner) =>
            (root[Defaults]?.IsEmpty == false ? root[Defaults] : root.At(owner))[Signals]?.IsEmpty != false;

        void AddField(string[] owner, string[] keys, SchemaNode entry)
        {
            var path = owner.Concat(keys).ToArray();
            var node = Find(owner, keys, out var hidden);
            Fields.Add(new ConfigField
            {
                Path = path,
                Schema = entry,
                Owner = owner.Last(),
                Section = string.Join(" / ", keys.Take(keys.Length - 1)),
                Value = node?.Value ?? (hidden ? "" : entry.Default),
                IsWritten = root.At(path) != null,
                Obstacle = YamlEdit.Obstacle(root, path)
                    ?? (keys[0] == TrainerType ? "each trainer has other hyperparameters" : null),
            });
        }

        /// <summary>The behavior's own entry, else that of default_settings. `hidden`: it may be behind an alias.</summary>
        YamlNode Find(string[] owner, string[] keys, out bool hidden)
        {
            hidden = false;
            foreach (var start in new[] { owner, new[] { Defaults } })
            {
                var node = root;
                foreach (var key in start.Concat(keys))
                {
                    hidden = node.HidesKeys && node[key] == null;
                    node = node[key];
                    if (node == null) break;
                }
                if (node != null || hidden) return node;
            }
            return null;
        }
    }
}
