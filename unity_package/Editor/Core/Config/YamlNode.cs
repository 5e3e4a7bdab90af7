using System.Collections.Generic;
using System.Linq;

namespace FastAgents
{
    /// <summary>One `key: value` of a YAML file, with its place in the text.</summary>
    public sealed class YamlNode
    {
        public string Key { get; internal set; }
        public List<YamlNode> Children { get; } = new List<YamlNode>();

        /// <summary>The value on the key's line, without quotes. Empty for a heading.</summary>
        public string Value { get; internal set; } = "";

        /// <summary>Why neither this value nor anything below it may be edited, or null.</summary>
        public string Obstacle { get; internal set; }

        /// <summary>Whether it may hold keys that are not among its children.</summary>
        public bool HidesKeys => Opaque || this["<<"] != null;

        public bool IsEmpty => Children.Count == 0 && !Opaque && Value == "";

        internal bool Opaque { get; set; }
        internal string Indent { get; set; } = "";
        internal int Column { get; set; } = -1;
        internal int ValueStart { get; set; }
        internal int ValueEnd { get; set; }

        /// <summary>The end of its last line, those of its children included, before the line break.</summary>
        internal int End { get; set; }

        /// <summary>Of a repeated key the last counts, as in the trainer.</summary>
        public YamlNode this[string key] => Children.LastOrDefault(child => child.Key == key);

        public YamlNode At(IEnumerable<string> path) => path.Aggregate(this, (node, key) => node?[key]);
    }
}
