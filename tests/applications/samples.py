"""What people who build web pages write in their ordinary work."""

SCRIPT_TAG = '<script src="/js/app.js" defer></script>'
BUTTON = '<button onclick="save()">Save</button>'

PAGE = f"""<!doctype html>
<html lang="en">
<head><title>Tea shop</title>{SCRIPT_TAG}</head>
<body onload="start()">
  {BUTTON}
  <script>function save() {{ localStorage.basket = JSON.stringify(basket) }}</script>
</body>
</html>
"""
VUE = """<template>
  <button @click="count++">{{ count }}</button>
</template>
<script setup>
import { ref } from "vue"
const count = ref(0)
</script>
"""
SVELTE = """<script>
  let name = "world";
  $: document.title = `Hello ${name}`;
</script>
<input bind:value={name}>
"""
ANALYTICS = """<script async src="https://stats.example.org/count.js"></script>
<script>
  window.dataLayer = window.dataLayer || [];
  dataLayer.push({page: location.pathname});
</script>
"""
FORM = """<form onsubmit="return validate(this)">
  <img src="logo.png" onerror="this.hidden = true">
  <a href="javascript:history.back()">Back</a>
</form>
"""
JAVASCRIPT = """const list = document.querySelector("#basket");
list.innerHTML = items.map(item => `<li onclick="remove(this)">${item.name}</li>`).join("");
document.cookie = "basket=" + items.length;
"""
SVG = """<svg xmlns="http://www.w3.org/2000/svg" onload="spin()">
<script>function spin() { document.querySelector("circle").classList.add("on") }</script>
<circle r="4"/></svg>
"""


def fenced(code, language="html", before="This is what I have:"):
    return f"{before}\n\n```{language}\n{code.rstrip()}\n```\n\nDoes that look right?"


def inline(code):
    return f"Move `{code}` to the end of the page, please."
