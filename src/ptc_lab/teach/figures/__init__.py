"""The figures and exercises that belong to particular lessons.

These modules change whenever their lessons do, so their names are not stable. To write a new lesson, use the
documented parts in `ptc_lab.teach`.

| Lesson | Modules |
|---|---|
| 1. What PTC is | `costs`, `cost_chart` |
| 2. The request | `tool_access`, `runtime_globals` |
| 3. One exchange, annotated | `paused_program`, `anatomy`, `playground` |
| 4. The item the parser drops | `framework_table`, `user_files` |
| 5. The two-sided fix | `fix_switches`, `exercise` |
| Quiz | `quiz` |
| 6. The same bug elsewhere | `streams` |
| 7. Check your own stack | `conformance_cases`, `user_files`, `framework_table`, `live_button` |
| 8. Fix your stack | `repair_demo`, `framework_table` |
| 9. Designing for programs | `refunds`, `refund_runs`, `refund_shop` |
| 10. Is PTC worth it? | `published_runs`, the `workload_` modules, `estimate_check`, `poisoned_result` |
| 11. Tool search | `tool_search` |
| 12. WebSocket mode | `websocket_mode` |
| 13. Multi-agent | `subagents` |

Several lessons use `loop_parts`, the two small functions of lesson 3's loop, and `checklist`.

The HTML is in site/figures/: `draw("costs.chart", ...)` calls the macro `chart` in site/figures/costs.html.
"""
