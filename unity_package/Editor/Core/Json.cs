using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;

namespace FastAgents
{
    /// <summary>
    /// A parsed JSON value. A missing key reads as null, so lookups chain. Unity's JsonUtility would not do: it cannot
    /// tell null from 0, nor read keys that are not known in advance.
    /// </summary>
    public readonly struct Json
    {
        const int MaxDepth = 64;

        readonly object value;

        Json(object value) => this.value = value;

        public bool IsNull => value == null;
        public string Text => value as string;
        public double? Number => value as double?;
        public bool? Flag => value as bool?;
        public IReadOnlyList<Json> Items => value as List<Json> ?? new List<Json>();
        public IEnumerable<string> Keys => Members.Select(member => member.Key);
        public Json this[string key] => Members.LastOrDefault(member => member.Key == key).Value;

        IEnumerable<KeyValuePair<string, Json>> Members =>
            value as List<KeyValuePair<string, Json>> ?? Enumerable.Empty<KeyValuePair<string, Json>>();

        /// <exception cref="FormatException">The text is not one whole JSON value.</exception>
        public static Json Parse(string text)
        {
            var reader = new Reader(text);
            var result = reader.Value(0);
            reader.End();
            return result;
        }

        public static string Quote(string text) =>
            "\"" + string.Concat(text.Select(c => c < ' ' || c == '"' || c == '\\' ? $"\\u{(int)c:x4}" : $"{c}")) + "\"";

        sealed class Reader
        {
            readonly string text;
            int at;

            public Reader(string text) => this.text = text;

            public Json Value(int depth)
            {
                if (depth > MaxDepth) throw Unexpected();
                if (Take("{")) return new Json(Sequence("}", () => Member(depth)));
                if (Take("[")) return new Json(Sequence("]", () => Value(depth + 1)));
                if (Take("\"")) return new Json(RestOfString());
                if (Take("true")) return new Json(true);
                if (Take("false")) return new Json(false);
                // Python writes the last three for numbers that JSON does not have.
                if (Take("null") || Take("NaN") || Take("Infinity") || Take("-Infinity")) return default;
                var start = at;
                while (at < text.Length && "+-.0123456789eE".IndexOf(text[at]) >= 0) at++;
                var digits = text.Substring(start, at - start);
                return double.TryParse(digits, NumberStyles.Float, CultureInfo.InvariantCulture, out var number)
                    ? new Json(number)
                    : throw Unexpected();
            }

            public void End()
            {
                SkipBlanks();
                if (at < text.Length) throw Unexpected();
            }

            KeyValuePair<string, Json> Member(int depth)
            {
                Expect("\"");
                var key = RestOfString();
                Expect(":");
                return new KeyValuePair<string, Json>(key, Value(depth + 1));
            }

            List<T> Sequence<T>(string close, Func<T> item)
            {
                var items = new List<T>();
                if (Take(close)) return items;
                do items.Add(item());
                while (Take(","));
                Expect(close);
                return items;
            }

            string RestOfString()
            {
                var result = new StringBuilder();
                for (var c = Next(); c != '"'; c = Next()) result.Append(c == '\\' ? Escaped() : c);
                return result.ToString();
            }

            char Escaped()
            {
                var c = Next();
                if (c == 'u')
                    return (char)int.Parse(new string(new[] { Next(), Next(), Next(), Next() }), NumberStyles.HexNumber);
                var index = "\"\\/bfnrt".IndexOf(c);
                return index >= 0 ? "\"\\/\b\f\n\r\t"[index] : throw Unexpected();
            }

            char Next() => at < text.Length ? text[at++] : throw Unexpected();

            void SkipBlanks()
            {
                while (at < text.Length && char.IsWhiteSpace(text[at])) at++;
            }

            bool Take(string word)
            {
                SkipBlanks();
                if (string.CompareOrdinal(text, at, word, 0, word.Length) != 0) return false;
                at += word.Length;
                return true;
            }

            void Expect(string word)
            {
                if (!Take(word)) throw Unexpected();
            }

            FormatException Unexpected() => new FormatException($"Not JSON at character {at}.");
        }
    }
}
