export { parse } from "./codec.js";
