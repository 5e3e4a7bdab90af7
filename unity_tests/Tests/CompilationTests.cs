using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;
using Microsoft.CodeAnalysis.Emit;

namespace FastAgents.Tests
{
    /// <summary>Compiles every C# file into the assembly that Unity would put it in, as C# 9 and with no warning.</summary>
    static class CompilationTests
    {
        static readonly string Standard = Path.Combine(Repository.Sdk, "../../packs/NETStandard.Library.Ref/2.1.0/ref/netstandard2.1");
        static readonly MetadataReference[] Framework = FindFramework();
        static readonly MetadataReference Engine = Declared("UnityEngine");
        static readonly MetadataReference Editor = Declared("UnityEditor", Engine);
        static readonly MetadataReference MLAgents = Declared("Unity.ML-Agents", Engine);

        public static void ThePackageCompilesAsItsAsmdefsSay()
        {
            // The deepest asmdef above a file owns it.
            var definitions = Below("unity_package", "*.asmdef").OrderByDescending(path => Path.GetDirectoryName(path).Length);
            var unowned = Below("unity_package", "*.cs").ToHashSet();
            var built = new Dictionary<string, MetadataReference>();
            foreach (var path in definitions)
            {
                var definition = Json.Parse(File.ReadAllText(path));
                Check.Items(definition["includePlatforms"].Items.Select(item => item.Text), "Editor");
                var sources = Below(Path.GetDirectoryName(path), "*.cs").Where(unowned.Remove).ToList();
                var references = definition["references"].Items.Select(item => built[item.Text]).ToList();
                references.Add(Newtonsoft()); // Unity gives a package's libraries to every asmdef
                if (definition["noEngineReferences"].Flag != true) references.AddRange(new[] { Engine, Editor });
                built[definition["name"].Text] = Compile(definition["name"].Text, sources, references);
            }
            Check.Items(unowned);
            Check.Items(built.Keys, "FastAgents.Core", "FastAgents.Window");
        }

        public static void TheSampleCompilesAndItsPlayerNeedsNoEditor()
        {
            var inEditorFolder = Below("unity_sample_project/Assets", "*.cs").ToLookup(
                path => Path.GetRelativePath(Repository.At("."), path).Split(Path.DirectorySeparatorChar).Contains("Editor"));
            Check.Equal(2, inEditorFolder.Count);
            var game = Compile("Assembly-CSharp", inEditorFolder[false], new[] { Engine, MLAgents });
            Compile("Assembly-CSharp-Editor", inEditorFolder[true], new[] { Engine, Editor, MLAgents, game });
        }

        static MetadataReference Declared(string name, params MetadataReference[] references) =>
            Compile(name, new[] { Repository.At($"unity_tests/Declarations/{name}.cs") }, references, bodiless: true);

        static MetadataReference Compile(
            string name, IEnumerable<string> sources, IEnumerable<MetadataReference> references, bool bodiless = false)
        {
            var language = new CSharpParseOptions(LanguageVersion.CSharp9);
            var trees = sources.Select(path => CSharpSyntaxTree.ParseText(File.ReadAllText(path), language, path));
            var options = new CSharpCompilationOptions(OutputKind.DynamicallyLinkedLibrary, warningLevel: bodiless ? 0 : 9999);
            using var image = new MemoryStream();
            var result = CSharpCompilation.Create(name, trees, Framework.Concat(references), options)
                .Emit(image, options: new EmitOptions(metadataOnly: bodiless));
            var complaints = result.Diagnostics.Where(note => note.Severity >= DiagnosticSeverity.Warning).ToList();
            if (complaints.Count > 0) throw new Exception($"{name}:\n{string.Join("\n", complaints)}");
            return MetadataReference.CreateFromImage(image.ToArray());
        }

        /// <summary>.NET Standard 2.1, which is all that Unity promises. SDKs from 10 on come without it.</summary>
        static MetadataReference[] FindFramework()
        {
            if (Directory.Exists(Standard))
                return Directory.GetFiles(Standard, "*.dll").Select(path => (MetadataReference)MetadataReference.CreateFromFile(path)).ToArray();
            Console.WriteLine("This SDK lacks .NET Standard 2.1, so calls that Unity does not have go unnoticed. SDK 8 has it.");
            return Directory.GetFiles(Path.GetDirectoryName(typeof(object).Assembly.Location), "System.*.dll")
                .Where(IsManaged)
                .Select(path => (MetadataReference)MetadataReference.CreateFromFile(path))
                .ToArray();
        }

        /// <summary>Of the SDK's builds of it, only that for .NET Framework compiles against .NET Standard.</summary>
        static MetadataReference Newtonsoft() => MetadataReference.CreateFromFile(
            Path.Combine(Repository.Sdk, Directory.Exists(Standard) ? "Sdks/Microsoft.NET.Sdk/tools/net472" : "", "Newtonsoft.Json.dll"));

        static bool IsManaged(string library)
        {
            try
            {
                return AssemblyName.GetAssemblyName(library) != null;
            }
            catch (BadImageFormatException)
            {
                return false;
            }
        }

        static string[] Below(string folder, string pattern) =>
            Directory.GetFiles(Repository.At(folder), pattern, SearchOption.AllDirectories);
    }
}
