// The entry point. Each imported module attaches itself to its part of index.html.

import "./answer.js";
import "./classes.js";
import "./deploy.js";
import "./dropping.js";
import "./header.js";
import "./queue.js";
import "./regions.js";
import "./stage.js";
import "./teach.js";
import { stayConnected } from "./connection.js";

stayConnected();
