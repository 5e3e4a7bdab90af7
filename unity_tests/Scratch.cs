using System;
using System.IO;

namespace FastAgents.Tests
{
    /// <summary>A temporary folder.</summary>
    sealed class Scratch : IDisposable
    {
        public string Folder { get; } = Directory.CreateTempSubdirectory("fastagents é ").FullName;

        public string At(string name) => Path.GetFullPath(Path.Combine(Folder, name));

        public string Write(string name, string text = "")
        {
            Directory.CreateDirectory(Path.GetDirectoryName(At(name)));
            File.WriteAllText(At(name), text);
            return At(name);
        }

        public void Dispose() => Directory.Delete(Folder, true);
    }
}
