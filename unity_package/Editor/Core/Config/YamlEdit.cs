using System.Collections.Generic;
using System.Linq;
using System.Text.RegularExpressions;

namespace FastAgents
{
    /// <summary>Sets one value in YAML text. No other character changes.</summary>
    public static class YamlEdit
    {
        /// <summary>Why the key at this path cannot be set without changing something else, or null.</summary>
        public static string Obstacle(YamlNode root, IReadOnlyList<string> path)
        {
            var node = root;
            foreach (var key in path)
            {
                if (node.Value != "") return $"{node.Key} holds a value, not keys";
                // A key added beside a merge would replace all that the merge brings under that key.
                if (node[key] == null) return node.HidesKeys ? $"{key} may come from the << in {node.Key ?? "the file"}" : null;
                node = node[key];
                if (node.Obstacle != null) return node.Obstacle;
            }
            return node.Children.Count > 0 ? $"{node.Key} holds keys, not a value" : null;
        }

        /// <param name="written">The value as YAML, on one line.</param>
        public static string Set(string text, IReadOnlyList<string> path, string written)
        {
            var root = YamlOutline.Parse(text);
            if (Obstacle(root, path) is string obstacle)
                throw new UserException($"Cannot set {path.Last()} here, because {obstacle}. Use a text editor.");

            var (node, depth) = (root, 0);
            for (; depth < path.Count && node[path[depth]] != null; depth++) node = node[path[depth]];
            if (depth == path.Count) return WithValue(text, node, written);

            var step = root.Children.SelectMany(section => section.Children).FirstOrDefault()?.Indent ?? "  ";
            var lineBreak = Regex.Match(text + "\n", "\r\n|\r|\n").Value;
            var indent = node.Children.Count > 0 ? node.Children[0].Indent : node == root ? "" : node.Indent + step;
            var added = "";
            for (; depth < path.Count; depth++, indent += step) added += $"{lineBreak}{indent}{path[depth]}:";
            var end = node == root && root.Children.Count == 0 ? text.Length : node.End;
            text = text.Insert(end, $"{added} {written}");
            return text.Remove(node.ValueStart, node.ValueEnd - node.ValueStart); // the null of `heading: null`
        }

        static string WithValue(string text, YamlNode node, string written) =>
            text.Substring(0, node.ValueStart) + (node.ValueStart == node.ValueEnd ? " " : "") + written +
            text.Substring(node.ValueEnd);
    }
}
