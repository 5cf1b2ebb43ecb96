// Does what PublishSingleFile does for a self-contained program, with the SDK's own bundler.
// Usage: Pack HOST RUNTIME_FOLDER PROGRAM.dll OUTPUT_FILE [compressed]
using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

static class Pack {
    static void Main(string[] arguments) {
        string program = arguments[2], name = Path.GetFileName(arguments[3]);
        string stem = Path.GetFileNameWithoutExtension(program);
        string host = Path.Combine(Path.GetDirectoryName(program), name);
        string settings = Path.ChangeExtension(program, "runtimeconfig.json");
        HostWriter.CreateAppHost(arguments[0], host, Path.GetFileName(program));
        File.WriteAllText(settings, "{\"runtimeOptions\": {\"includedFrameworks\": " +
            "[{\"name\": \"Microsoft.NETCore.App\", \"version\": \"8.0.0\"}]}}");
        var files = Directory.GetFiles(arguments[1], "*.dll")
            .Where(path => Regex.IsMatch(Path.GetFileName(path), @"^(System|Microsoft.Win32)\."))
            .Where(path => !path.Contains(".Native."))
            .Concat(new[] { host, program, settings })
            .Select(path => new FileSpec(path, Path.GetFileName(path)));
        var system = name.EndsWith(".exe") ? OSPlatform.Windows : OSPlatform.Linux;
        var options = arguments.Length > 4 ? BundleOptions.EnableCompression : BundleOptions.None;
        new Bundler(name, Path.GetDirectoryName(arguments[3]), options, system,
                    Architecture.X64, new Version(8, 0), false, stem).GenerateBundle(files.ToList());
    }
}
