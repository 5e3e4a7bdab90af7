namespace FastAgents.Tests
{
    static class YamlEditTests
    {
        static string Set(string text, string path) => YamlEdit.Set(text, path.Split('.'), "9");

        public static void OnlyTheValueChanges()
        {
            Check.Equal("# a: 1\na:   9  # why: 1\nb: 1\n", Set("# a: 1\na:   1  # why: 1\nb: 1\n", "a"));
            Check.Equal("---\r\n'a b' : 9\r\n...\r\n", Set("---\r\n'a b' : \"x # y\"\r\n...\r\n", "a b"));
            Check.Equal("a: 9 # none\n", Set("a: # none\n", "a"));
            Check.Equal("a: 9", Set("a: C:\\x#y z", "a"));
            Check.Equal("a:\n  k: 1\nb:\n  k: 9\n", Set("a:\n  k: 1\nb:\n  k: 1\n", "b.k"));
            Check.Equal("\uFEFFa:\n\u00A0\u00A0k:\u00A09", Set("\uFEFFa:\n\u00A0\u00A0k:\u00A01", "a.k"));
        }

        public static void ANewKeyEndsItsSectionInTheFilesStyle()
        {
            Check.Equal(
                "a:\r\n    b: 1 # c\r\n    c:\r\n        d: 9\r\n\r\n# next\r\ne: 2",
                Set("a:\r\n    b: 1 # c\r\n\r\n# next\r\ne: 2", "a.c.d"));
            Check.Equal("a:\n\tb:\n\t\tc: 9", Set("a:\n\tb:", "a.b.c"));
            Check.Equal("a:  # off\n  b: 9\n", Set("a: null # off\n", "a.b"));
            Check.Equal("a:\n  list:\n  - x: 1\n    y: 2\n  b: 9\n", Set("a:\n  list:\n  - x: 1\n    y: 2\n", "a.b"));
        }

        public static void TextThatLooksLikeAKeyIsNotOne()
        {
            foreach (var other in new[] { "|\n    k: 1\n\n    # k: '", "\"x\n  k: 1\"", "{x: '}', # }\n  k: 1}", "\n  - k: [\n  k: 1]", "\n  - |\n   'k: 1" })
                Check.Equal($"a:\n  other: {other}\n  k: 9\n", Set($"a:\n  other: {other}\n", "a.k"));
        }

        public static void WhatAnEditWouldChangeElsewhereIsRefused()
        {
            Check.Refused("shared through &x", () => Set("a: &x\n  k: 1\nb: *x\n", "a.k"));
            Check.Refused("shared through &x", () => Set("a: &x 1\nb: *x\n", "a"));
            Check.Refused("comes from *x", () => Set("a: &x\n  k: 1\nb: *x\n", "b.k"));
            Check.Refused("<<", () => Set("a: &x\n  s:\n    j: 1\nb:\n  <<: *x\n", "b.s.k"));
            Check.Refused("brackets", () => Set("a: {k: 1}\n", "a.k"));
            Check.Refused("one key to a line", () => Set("a:\n  {k: 1}\n", "a.k"));
            Check.Refused("one key to a line", () => Set("a: one\n  two\n", "a"));
            Check.Refused("is a list", () => Set("a:\n- 1\n", "a.k"));
            Check.Refused("twice", () => Set("a: 1\na: 2\n", "a"));
            Check.Refused("tagged", () => Set("a: !!str 1\n", "a"));
            Check.Refused("holds keys", () => Set("a:\n  k: 1\n", "a"));
            Check.Refused("holds a value", () => Set("a: 1\n", "a.k"));
        }

        public static void AKeyWrittenBesideAMergeIsEditable() =>
            Check.Equal("a: &x\n  k: 1\nb:\n  <<: *x\n  k: 9\n", Set("a: &x\n  k: 1\nb:\n  <<: *x\n  k: 2\n", "b.k"));

        public static void AnUnclearFileIsRefusedWithItsLine()
        {
            Check.Refused("line 3: its indentation", () => Set("a:\n   b: 1\n  c: 1\n", "a.b"));
            Check.Refused("line 3: tabs", () => Set("a:\n  b: 1\n\tc: 1\n", "a.b"));
            Check.Refused("line 2: a quote", () => Set("a: 1\nb: 'x\n", "a"));
            Check.Refused("line 2: a bracket", () => Set("a: 1\nb: [x\n", "a"));
            Check.Refused("line 3: a second document", () => Set("a: 1\n---\na: 1\n", "a"));
            Check.Refused("line 2: it holds an invisible", () => Set("a: 1\nb\u200B: 1\n", "b"));
            Check.Refused("line 1", () => Set("{\"a\": 1}", "a"));
        }
    }
}
