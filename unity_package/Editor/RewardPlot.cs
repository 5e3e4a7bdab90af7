using System.Collections.Generic;
using System.Linq;
using UnityEditor;
using UnityEngine;
using static System.FormattableString;

namespace FastAgents.Window
{
    /// <summary>The reward against the step.</summary>
    static class RewardPlot
    {
        const float Margin = 6, LabelWidth = 52, LabelHeight = 16;
        static readonly Color Background = new Color(0.5f, 0.5f, 0.5f, 0.15f); // shows on the light and the dark theme
        static readonly Color Line = new Color(0.2f, 0.55f, 0.95f, 1);

        public static void Draw(Rect area, IReadOnlyList<(double Step, double Reward)> history)
        {
            if (Event.current.type != EventType.Repaint) return;
            EditorGUI.DrawRect(area, Background);
            if (history.Count < 2)
            {
                GUI.Label(area, "The reward is plotted once episodes have ended.", EditorStyles.centeredGreyMiniLabel);
                return;
            }
            var curve = new RewardCurve(history);
            foreach (var (y, reward) in new[] { (area.y, curve.High), (area.yMax - LabelHeight, curve.Low) })
                GUI.Label(new Rect(area.x, y, LabelWidth, LabelHeight), Invariant($"{reward:G4}"), EditorStyles.miniLabel);
            var (width, height) = (area.width - LabelWidth - Margin, area.height - 2 * Margin);
            var points = curve.Points.Select(
                point => new Vector3(area.x + LabelWidth + point.X * width, area.yMax - Margin - point.Y * height, 0));
            using (new Handles.DrawingScope(Line)) Handles.DrawAAPolyLine(3f, points.ToArray());
        }
    }
}
