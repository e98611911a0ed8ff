// The page, used as a reader would use it. The figures come from unit/example_profiles.c.
// Node gives each test file a process, so the parts are imported here to share one browser.

import "./graph.js";
import "./search.js";
import "./scripts.js";
import "./chart.js";
