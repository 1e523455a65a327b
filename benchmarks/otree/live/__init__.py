"""A pairwise vote as an oTree live page: one WebSocket message for each vote, answered with the next pair."""

import json
from pathlib import Path

from otree.api import BaseConstants, BaseGroup, BasePlayer, BaseSubsession, ExtraModel, Page, models

ITEMS = [json.loads(line) for line in Path("items.jsonl").read_text().splitlines()]


class C(BaseConstants):
    NAME_IN_URL = "live"
    PLAYERS_PER_GROUP = None
    NUM_ROUNDS = 1


class Subsession(BaseSubsession):
    pass


class Group(BaseGroup):
    pass


class Player(BasePlayer):
    pos = models.IntegerField(initial=0)


class Choice(ExtraModel):
    player = models.Link(Player)
    item = models.IntegerField()
    choice = models.StringField()


class Vote(Page):
    @staticmethod
    def live_method(player: Player, data: dict) -> dict:
        if data.get("pos") == player.pos:  # A vote that is sent again changes nothing.
            Choice.create(player=player, item=player.pos, choice=data["choice"])
            player.pos += 1
        return {player.id_in_group: {"pos": player.pos} | ITEMS[player.pos % len(ITEMS)]}


page_sequence = [Vote]
