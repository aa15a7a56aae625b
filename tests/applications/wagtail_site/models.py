"""Added to the `home` application of a new Wagtail project."""

from django.db import models
from wagtail import blocks
from wagtail.fields import RichTextField, StreamField
from wagtail.models import Page
from wagtail.snippets.models import register_snippet


class HomePage(Page):
    pass


class Listing(blocks.StructBlock):
    language = blocks.CharBlock()
    code = blocks.TextBlock()


class Article(Page):
    intro = RichTextField(blank=True)
    body = StreamField(
        [("text", blocks.RichTextBlock()), ("listing", Listing()), ("html", blocks.RawHTMLBlock())],
        blank=True,
    )
    content_panels = (*Page.content_panels, "intro", "body")


@register_snippet
class Embed(models.Model):
    name = models.CharField(max_length=80)
    markup = models.TextField()
