using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.RegularExpressions;

namespace FastAgents
{
    /// <summary>
    /// Finds the keys of a YAML file that is written one key to a line. Whatever else YAML allows is stepped over, and
    /// the key that holds it is marked as not editable.
    /// </summary>
    public sealed class YamlOutline
    {
        const string Blank = @"[^\S\r\n]";
        const string Quoted = @"""(?:[^""\\]|\\[\s\S])*""|'(?:[^']|'')*'";

        static readonly Regex Blanks = new Regex($@"\G{Blank}*");
        static readonly Regex Nothing = new Regex($@"\G{Blank}*(#|\r|\n|\z)");
        static readonly Regex Marker = new Regex(@"\G(---|\.\.\.)(?=\s|\z)");
        static readonly Regex Dash = new Regex($@"\G-(?=\s|\z){Blank}*");
        static readonly Regex Property = new Regex($@"\G[&!]\S*{Blank}*");
        static readonly Regex QuotedText = new Regex($@"\G(?:{Quoted})");
        static readonly Regex PlainText = new Regex($@"\G\S+(?:{Blank}+[^\s#]\S*)*");
        static readonly Regex Key = new Regex(
            $@"\G({Quoted}|[^\s""'\[{{#&!*|>?](?:(?!{Blank}#)[^\r\n])*?){Blank}*:(?=\s|\z)");
        static readonly Regex FlowToken = new Regex($@"(?<=[\s\[{{,:])(?:{Quoted})|(?<=\s)#[^\r\n]*|[\[\]{{}}]");

        readonly string text;
        readonly YamlNode root = new YamlNode();
        readonly Stack<YamlNode> open = new Stack<YamlNode>();
        bool documentEnded;
        int at;

        YamlOutline(string text) => this.text = text;

        /// <exception cref="UserException">The structure of the file is unclear.</exception>
        public static YamlNode Parse(string text) => new YamlOutline(text).Read();

        YamlNode Read()
        {
            open.Push(root);
            at = text.StartsWith("\uFEFF", StringComparison.Ordinal) ? 1 : 0;
            var invisible = Regex.Match(text.Substring(at), "[\u200B\u2060\uFEFF\u2028\u2029]");
            if (invisible.Success)
            {
                at += invisible.Index;
                throw Unclear("it holds an invisible character. Retype the line");
            }
            var margins = new HashSet<bool>();
            for (; at < text.Length; at = LineEnd(at) + 1)
            {
                if (Nothing.IsMatch(text, at)) continue;
                if (Take(Marker).Success)
                {
                    if (!Nothing.IsMatch(text, at)) throw Unclear("text follows the ---. Move it to its own line");
                    documentEnded = root.Children.Count > 0;
                    continue;
                }
                if (documentEnded) throw Unclear("a second document begins. Remove the --- above it");
                var indent = Take(Blanks).Value;
                if (indent != "") margins.Add(indent[0] == '\t');
                if (margins.Count > 1) throw Unclear("tabs and spaces are mixed. Indent with spaces only");
                ReadLine(indent);
                foreach (var node in open) node.End = LineEnd(at);
            }
            return root;
        }

        void ReadLine(string indent)
        {
            var column = Width(indent);
            var isItem = Dash.IsMatch(text, at);
            // A list may stand in the column of its key.
            while (open.Peek().Column > column || (open.Peek().Column == column && !isItem)) open.Pop();
            var parent = open.Peek();
            if (!parent.Opaque && !isItem && Key.IsMatch(text, at))
            {
                AddKey(parent, indent);
                return;
            }
            if (parent == root) throw Unclear("it is not of the form `key: value`. Write one key to a line");
            Close(parent, isItem ? "is a list" : "does not have one key to a line");
            var start = at;
            var owner = parent.Column;
            for (var dash = Take(Dash); dash.Success; dash = Take(Dash)) owner = column + dash.Index - start;
            while (Take(Property).Success) { }
            var key = Take(Key);
            ReadValue(new YamlNode { Column = key.Success ? column + key.Index - start : owner });
        }

        void AddKey(YamlNode parent, string indent)
        {
            if (parent.Value != "" || (parent.Children.Count > 0 && parent.Children[0].Column != Width(indent)))
                throw Unclear("its indentation does not fit the lines above it. Line it up with its neighbours");
            var node = new YamlNode { Key = Unquote(Take(Key).Groups[1].Value), Indent = indent, Column = Width(indent) };
            if (node.Key.IndexOf('\\') >= 0) throw Unclear("its key holds a backslash. Write the key without escapes");
            if (parent[node.Key] != null) node.Obstacle = $"{node.Key} is written twice";
            parent.Children.Add(node);
            open.Push(node);
            ReadValue(node);
        }

        void ReadValue(YamlNode node)
        {
            node.ValueStart = node.ValueEnd = at;
            Take(Blanks);
            for (var property = Take(Property); property.Success; property = Take(Property))
                node.Obstacle = $"{node.Key} is {(property.Value[0] == '&' ? "shared through" : "tagged")} {property.Value.Trim()}";
            if (Nothing.IsMatch(text, at)) return;

            var start = node.ValueStart = at;
            var first = text[at];
            if (first == '[' || first == '{') SkipFlow();
            else if (first == '|' || first == '>') SkipBlockText(node.Column);
            else if (!Take(first == '"' || first == '\'' ? QuotedText : PlainText).Success)
                throw Unclear("a quote is not closed. Close it");
            node.ValueEnd = at;
            if (!Nothing.IsMatch(text, at)) throw Unclear("text follows the end of a value. Remove it");

            var written = text.Substring(start, Math.Min(at, LineEnd(start)) - start);
            if (first == '[' || first == '{') Close(node, "is written in brackets");
            else if (first == '*') Close(node, $"comes from {written}");
            else if (first == '|' || first == '>' || at > LineEnd(start)) Close(node, "spans several lines");
            node.Value = node.Opaque ? written : Regex.IsMatch(written, "^(~|null|Null|NULL)$") ? "" : Unquote(written);
        }

        void SkipFlow()
        {
            var depth = 0;
            for (var token = FlowToken.Match(text, at); token.Success; token = token.NextMatch())
            {
                if (token.Value == "[" || token.Value == "{") depth++;
                if ((token.Value == "]" || token.Value == "}") && --depth == 0)
                {
                    at = token.Index + 1;
                    return;
                }
            }
            throw Unclear("a bracket is not closed. Close it");
        }

        void SkipBlockText(int column)
        {
            at = LineEnd(at);
            for (var line = at + 1; line < text.Length; line = LineEnd(line) + 1)
            {
                var indent = Blanks.Match(text, line).Value;
                if (line + indent.Length == LineEnd(line)) continue;
                if (Width(indent) <= column) return;
                at = LineEnd(line);
            }
        }

        static void Close(YamlNode node, string reason)
        {
            if (!node.Opaque) node.Obstacle = $"{node.Key} {reason}";
            node.Opaque = true;
        }

        static string Unquote(string written) => written[0] switch
        {
            '\'' => written.Substring(1, written.Length - 2).Replace("''", "'"),
            '"' => Regex.Replace(written.Substring(1, written.Length - 2), @"\\([\\""])", "$1"),
            _ => written,
        };

        static int Width(string indent) => indent.Sum(blank => blank == '\t' ? 8 : 1);

        Match Take(Regex pattern)
        {
            var match = pattern.Match(text, at);
            at += match.Length;
            return match;
        }

        int LineEnd(int from)
        {
            var end = text.IndexOfAny(new[] { '\r', '\n' }, from);
            return end < 0 ? text.Length : end;
        }

        UserException Unclear(string reason) => new UserException(
            $"This window cannot edit the config because of line {text.Take(at).Count(c => c == '\n') + 1}: {reason}.");
    }
}
