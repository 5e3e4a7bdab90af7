using System;
using System.IO;
using UnityEditor;
using UnityEditor.Build;
using UnityEditor.Build.Reporting;
using UnityEngine;

namespace Roller
{
    /// <summary>Builds the player for the system that the editor runs on, into Builds/.</summary>
    public static class RollerBuild
    {
        [MenuItem("Roller/Build Player")]
        public static void FromMenu()
        {
            if (RollerScene.MayLeaveOpenScenes()) EditorUtility.RevealInFinder(Build());
        }

        [MenuItem("Roller/Build Player", true)]
        public static bool CanBuild() => RollerScene.IsEditing();

        /// <summary>For `-batchmode -executeMethod Roller.RollerBuild.FromCommandLine`. Exits with 1 on failure.</summary>
        public static void FromCommandLine()
        {
            var exitCode = 0;
            try
            {
                Debug.Log($"Built {Build()}");
            }
            catch (Exception error)
            {
                Debug.LogException(error);
                exitCode = 1;
            }
            EditorApplication.Exit(exitCode);
        }

        static string Build()
        {
            if (!File.Exists(RollerScene.Path)) RollerScene.Create();
            var (target, suffix) = Application.platform switch
            {
                RuntimePlatform.WindowsEditor => (BuildTarget.StandaloneWindows64, ".exe"),
                RuntimePlatform.OSXEditor => (BuildTarget.StandaloneOSX, ".app"),
                _ => (BuildTarget.StandaloneLinux64, ".x86_64"),
            };
            var path = Path.GetFullPath($"Builds/Roller{suffix}");
            var summary = BuildPipeline.BuildPlayer(new BuildPlayerOptions
            {
                scenes = new[] { RollerScene.Path },
                locationPathName = path,
                targetGroup = BuildTargetGroup.Standalone,
                target = target,
            }).summary;
            if (summary.result != BuildResult.Succeeded)
                throw new BuildFailedException(
                    $"The build ended as {summary.result}; the errors above say why. If a run is using {path}, stop it first.");
            return path;
        }
    }
}
