using System.IO;
using System.Linq;

namespace FastAgents
{
    /// <summary>Brings an exported model into Assets, where Unity can import it.</summary>
    public static class ModelStore
    {
        /// <summary>Returns the asset's path. A different model of the same name is kept, since a scene may use it.</summary>
        public static string Copy(string model, string runFolder, string project)
        {
            if (!File.Exists(model))
                throw new UserException($"The model {model} is gone. Write it again with `fastagents export`.");
            var content = File.ReadAllBytes(model);
            // Unity ignores a name that begins with a dot.
            var name = $"{Path.GetFileNameWithoutExtension(model)}-{Path.GetFileName(runFolder)}".TrimStart('.');
            Directory.CreateDirectory(Path.Combine(project, "Assets", "Models"));
            for (var number = 1; ; number++)
            {
                var asset = $"Assets/Models/{name}{(number == 1 ? "" : $"-{number}")}.onnx";
                var path = Path.Combine(project, asset);
                if (!File.Exists(path)) Files.Replace(path, content);
                if (File.ReadAllBytes(path).SequenceEqual(content)) return asset;
            }
        }
    }
}
